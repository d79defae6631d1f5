#!/bin/sh
# Runs one eval case in Claude Code. Further arguments, such as --model, go to `claude`.
#
#     skilltrail eval ID --runner 'sh examples/claude_code_runner.sh' --judge MODEL
set -eu

if [ -n "$SKILL_DIR" ]; then
  mkdir -p .claude/skills
  cp -R "$SKILL_DIR" .claude/skills/
fi
# Your own skills and MCP servers are left out, since they could hand it the approved revision.
exec claude --print --setting-sources project --strict-mcp-config --no-session-persistence \
  --permission-mode acceptEdits --allowedTools Skill "$@"
