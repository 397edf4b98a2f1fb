import sys

for line in sys.stdin:
    sys.stdout.write(line.replace(",", "\t", 1))
