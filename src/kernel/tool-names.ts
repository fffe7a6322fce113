/** What Claude Code calls our tools, so that its hook matchers and agent files work unchanged. The first is the usual one. */
export const CLAUDE_TOOL_NAMES: Readonly<Record<string, readonly string[]>> = {
  read_file: ["Read"],
  list_files: ["Glob", "LS"],
  search: ["Grep"],
  write_file: ["Write"],
  edit_file: ["Edit", "MultiEdit"],
  bash: ["Bash"],
  job: ["BashOutput", "KillShell", "TaskOutput"],
  task: ["Task", "Agent"],
  todo: ["TodoWrite"],
  web_fetch: ["WebFetch"],
};
