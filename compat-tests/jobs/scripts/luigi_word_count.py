"""A Luigi task that counts words with Hadoop Streaming."""

from collections.abc import Iterator

import luigi
from luigi.contrib import hadoop, hdfs


class Text(luigi.ExternalTask):
    path = luigi.Parameter()

    def output(self) -> hdfs.HdfsTarget:
        return hdfs.HdfsTarget(self.path)


class WordCount(hadoop.JobTask):
    source = luigi.Parameter()
    target = luigi.Parameter()
    n_reduce_tasks = 2

    def requires(self) -> Text:
        return Text(self.source)

    def output(self) -> hdfs.HdfsTarget:
        return hdfs.HdfsTarget(self.target)

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)
