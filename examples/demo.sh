#!/bin/sh
# Counts the words of Python's standard library on a three-node cluster, then removes the cluster.
set -eu
scratch=$(mktemp -d)
export HOWDAH_HOME="$scratch/cluster"
unset HOWDAH_TOKEN
trap 'howdah down; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

cd "$scratch"
mkdir stdlib
cp "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"/[a-z]*.py stdlib

show howdah up --nodes 3
show hdfs dfs -put stdlib stdlib
show howdah example wordcount stdlib counts
printf '\nThe ten commonest words:\n'
hdfs dfs -cat 'counts/part-*' | LC_ALL=C sort -t "$(printf '\t')" -k2,2nr | sed -n 1,10p
echo
