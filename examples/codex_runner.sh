#!/bin/sh
# Runs one eval case in Codex. Further arguments, such as --model, go to `codex exec`.
#
#     skilltrail eval ID --runner 'sh examples/codex_runner.sh' --judge MODEL
set -eu

if [ -n "$SKILL_DIR" ]; then
  mkdir -p .agents/skills
  cp -R "$SKILL_DIR" .agents/skills/
fi
# Codex keeps its sign-in, and gets an empty home: ~/.agents/skills could hand it the approved revision.
export CODEX_HOME="${CODEX_HOME:-$HOME/.codex}" HOME="$PWD/.home"
mkdir "$HOME"
exec codex exec --skip-git-repo-check --ephemeral --sandbox workspace-write "$@" -
