#!/usr/bin/env bash
# What each host of a TPU runs when it is preempted or deleted: it has training save, and waits for that.
cd "${FRANKENFACE_HOME:-/opt/frankenface}" || exit 0
touch shutting-down
[[ -f pid ]] && kill -TERM "$(cat pid)" || exit 0
for _ in {1..120}; do
  [[ -f pid ]] || break
  sleep 1
done
