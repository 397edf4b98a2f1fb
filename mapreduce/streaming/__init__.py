"""Hadoop Streaming: programs that read and write lines, as a front on the one shuffle.

Bytes move to and from a program in large blocks, and numpy and Arrow cut, hash and join them.
docs/streaming.md is the manual.
"""
