import sys
from itertools import groupby
from zlib import crc32

pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
for key, alike in groupby(pairs, lambda pair: pair[0]):
    print(f"{key}\t{sum(crc32(value.encode()) for _, value in alike)}")
