from howdah.mapreduce import Job


class MixedTypes(Job):
    def map(self, offset, line):
        user, text = line.split(",")
        group, mark = user[-3:], int(text)
        keys = f"group {group}", mark, (group, mark % 2)
        values = mark, mark / 4, user, None, [mark, user]
        yield keys[mark % 3], values[mark % 5]

    def reduce(self, key, values):
        yield str(key), sum(len(repr(value)) for value in values)
