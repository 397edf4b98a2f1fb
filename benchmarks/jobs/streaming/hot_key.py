import sys

for line in sys.stdin:
    user, mark = line.split(",")
    print(f"{'hot' if int(mark) < 90 else user[-3:]}\t{int(mark)}")
