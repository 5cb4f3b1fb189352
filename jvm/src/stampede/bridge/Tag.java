package stampede.bridge;

/** The kinds of message. src/operator/java/wire.rs says what each holds. */
final class Tag {
  static final char JOB = 'J';
  static final char FAILED = 'X';
  static final char PROGRESS = 'S';
  static final char DONE = 'D';

  static final char TASK = 'T';
  static final char RECORDS = 'R';
  static final char END = 'E';
  static final char PULL = 'P';
  static final char COMBINE = 'C';
  static final char WANTS_TO_COMMIT = 'W';
  static final char GO_ON = 'G';

  static final char SET_UP_JOB = 's';
  static final char COMMIT_JOB = 'c';
  static final char RESUME_COMMIT = 'r';
  static final char ABORT_JOB = 'a';
  static final char ABORT_TASK = 't';

  static final char LEVEL = 'L';
  static final char STARTED = 'B';
  static final char ATTEMPT = 'A';
  static final char KILL = 'K';

  private Tag() {}
}
