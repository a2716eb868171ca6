#!/bin/sh
# Stands in for ncu or compute-sanitizer. It runs the target unwatched, and logs one of the files
# beside it: raw.csv or source.csv for those pages, and otherwise log.txt. A report holds the
# command that made it. If there is an unmarked.txt, that is logged unless the target makes a file `mark`.
here=$(dirname "$0") command=$* reply=log.txt
[ "$1" != --help ] || exec echo --kernel-name-exclude --strip-paths
while [ $# -gt 0 ]; do
  case $1 in
    --csv | --force-overwrite) shift; continue ;;
    --log-file) log=$2 ;;
    --page) reply=$2.csv ;;
    --export) echo "$command" > "$2" ;;
    --*) ;;
    *) break ;;
  esac
  shift 2
done
if [ -e "$here/unmarked.txt" ]; then
  "$@"
  [ -e mark ] || reply=unmarked.txt
  exec cat "$here/$reply" > "$log"
fi
cat "$here/$reply" > "$log"
exec "$@"
