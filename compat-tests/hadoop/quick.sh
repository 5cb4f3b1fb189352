# shellcheck shell=bash
# JVMs that start sooner and never reach full speed. The tests' jobs are over before that matters.

jvm_options+=(-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote)
