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
  ask_user: ["AskUserQuestion"],
  web_fetch: ["WebFetch"],
  web_search: ["WebSearch"],
};

/** What Codex, Gemini CLI, opencode, pi and others call them. */
const OTHER_TOOL_NAMES: Readonly<Record<string, readonly string[]>> = {
  read_file: ["view", "view_file", "view_image"],
  list_files: ["list", "list_dir", "list_directory", "find", "file_search"],
  search: ["grep_files", "grep_search", "search_file_content", "search_files"],
  write_file: ["create_file", "write_to_file"],
  edit_file: ["replace", "str_replace", "search_replace"],
  apply_patch: ["patch"],
  bash: [
    "shell",
    "shell_command",
    "local_shell",
    "exec",
    "exec_command",
    "run_shell_command",
    "run_terminal_cmd",
    "run_command",
    "execute_command",
    "execute_bash",
  ],
  job: ["KillBash", "TaskStop", "write_stdin"],
  todo: ["update_plan", "write_todos"],
  ask_user: ["request_user_input", "question", "ask_followup_question"],
  web_fetch: ["fetch"],
  web_search: ["google_web_search", "search_web"],
};

/** Every name that a tool goes by. */
export function namesOf(tool: string): string[] {
  return [tool, ...(CLAUDE_TOOL_NAMES[tool] ?? []), ...(OTHER_TOOL_NAMES[tool] ?? [])];
}

/** A name without its letter case and separators, so that `file_path` and `filePath` are one. */
export function folded(name: string): string {
  return name.replace(/[_\s-]/g, "").toLowerCase();
}

/** The tool of that name, or else the only one that the name can mean. */
export function toolNamed<T extends { name: string }>(tools: readonly T[], given: string): T | undefined {
  const exact = tools.find(({ name }) => name === given);
  if (exact) return exact;
  // Some models put their namespace first, as in `functions.shell`, and some servers leave a special token after the name.
  const wanted = folded(given.replace(/^(functions|default_api|container)[.:]|<\|.*/g, ""));
  const alike = tools.filter(({ name }) => folded(name) === wanted);
  const meant = alike.length > 0 ? alike : tools.filter(({ name }) => namesOf(name).map(folded).includes(wanted));
  return meant.length === 1 ? meant[0] : undefined;
}
