import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import { isFolder, realOrSame } from "./files.ts";
import { hookFolders, isGitControl } from "./git-layout.ts";
import { isInside, type Paths } from "./paths.ts";

// The one list of what must not be read and what must not be written, for the permission rules and the sandbox alike.

const HOME_SECRETS = [
  ...[".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"],
  ...[".aws", ".azure", ".kube", ".oci", ".docker/config.json", ".vault-token", ".terraform.d/credentials.tfrc.json"],
  ...[".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".s3cfg", ".boto", ".env"],
  ...[".npmrc", ".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml"],
  ...[".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env"],
  ...[".local/share/opencode/auth.json", ".pi/agent/auth.json", ".cache/huggingface/token"],
];
/** Under `~/.config`, or wherever XDG_CONFIG_HOME leads. */
const CONFIG_SECRETS = ["gcloud", "gh/hosts.yml", "git/credentials", "github-copilot", "doctl", "rclone", "op"];
const HOST_KEYS = ["rsa", "ecdsa", "ed25519"].map((kind) => `/etc/ssh/ssh_host_${kind}_key`);
const SYSTEM_SECRETS = ["/etc/shadow", "/etc/gshadow", ...HOST_KEYS];
/** Variables that move one of these, each with what is secret in the place that it names. */
const MOVED_SECRETS: Readonly<Record<string, readonly string[]>> = {
  ...{ GOOGLE_APPLICATION_CREDENTIALS: [""], AWS_SHARED_CREDENTIALS_FILE: [""], KUBECONFIG: [""], GNUPGHOME: [""] },
  ...{ CLAUDE_CONFIG_DIR: [".claude.json", ".credentials.json"], CODEX_HOME: ["auth.json"], HF_HOME: ["token"] },
  ...{ CARGO_HOME: ["credentials", "credentials.toml"], DOCKER_CONFIG: ["config.json"], GH_CONFIG_DIR: ["hosts.yml"] },
};

const SECRET_NAME = /^(\.env(\..+)?|\.netrc|\.git-credentials|\.pgpass|id_(rsa|dsa|ecdsa|ed25519)(_sk)?)$/i;
const TEMPLATE_NAME = /\.(example|sample|template|dist|defaults|schema)(\.|$)/i;
const CREDENTIAL_VARIABLE =
  /^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|(GH|GITHUB|GITLAB|HF|VAULT)_TOKEN|\w+_(API_KEY|API_TOKEN|ACCESS_TOKEN|AUTH_TOKEN|CLIENT_SECRET))$/;
/** Settings that can make ZenCode run a program. */
export const SETTINGS_NAMES: readonly string[] = [".zencode", ".mcp.json"];
/** Other agents' settings. Their deny rules count here, and would be gone at the next start. */
const OTHERS_SETTINGS = [
  ...[".claude/settings.json", ".claude/settings.local.json"],
  ...[".codex/config.toml", ".gemini/settings.json"],
];

/** Whether a file of this name holds secrets, wherever it is. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name) && !TEMPLATE_NAME.test(name);
}

export function isEnvFile(name: string): boolean {
  return /^\.env/i.test(name) && isSecretName(name);
}

/** Whether sandboxed commands go without a variable of this name. */
export function isCredential(variable: string): boolean {
  return CREDENTIAL_VARIABLE.test(variable);
}

/** The real paths of the files and folders that hold secrets, other than those known by name. They need not exist. */
export function secretPaths(paths: Paths): string[] {
  const envFiles = [paths.workspace, paths.startDir].map((folder) => join(folder, ".env"));
  return [...usersSecrets(paths), ...realPaths(envFiles.filter((path) => !isFolder(path)))];
}

/** Those of them that belong to no project. */
export function usersSecrets({ home, env, configDir, dataDir }: Paths): string[] {
  const under = (folder: string, names: readonly string[]): string[] =>
    names.map((name) => join(folder, name)).map((path) => (existsSync(path) ? realOrSame(path) : path));
  const configHomes = realPaths([join(home, ".config"), dirname(configDir)]);
  const moved = Object.entries(MOVED_SECRETS).flatMap(([variable, names]) =>
    (env[variable]?.split(":") ?? []).filter(isAbsolute).flatMap((place) => names.map((name) => join(place, name))),
  );
  const others = realPaths([...moved, ...SYSTEM_SECRETS, configDir, dataDir]);
  return [
    ...under(realOrSame(home), HOME_SECRETS),
    ...configHomes.flatMap((folder) => under(folder, CONFIG_SECRETS)),
    ...others,
  ];
}

/** The workspace's own. Another agent's count only once they exist, since it may save its first during a command. */
export function settingsIn(workspace: string): string[] {
  const inside = (name: string): string => join(workspace, name);
  return [...SETTINGS_NAMES.map(inside), ...OTHERS_SETTINGS.map(inside).filter(existsSync)];
}

/** The real paths of the settings that must not be written, other than a repository's own. They need not exist. */
export function protectedPaths({ home, configDir, dataDir, workspace }: Paths): string[] {
  return realPaths([
    ...settingsIn(workspace),
    join(workspace, ".zencode/config.jsonc"),
    ...[join(home, ".gitconfig"), join(home, ".config/git"), join(dirname(configDir), "git")],
    ...hookFolders(workspace),
    configDir,
    dataDir,
  ]);
}

/** All of ZenCode's data counts, so callers first let through the session's own `tempDir` and `outputDir`. */
export function isSecret(paths: Paths, path: string): boolean {
  // A Python environment is often a folder called `.env`.
  return (isSecretName(basename(path)) && !isFolder(path)) || isUnder(secretPaths(paths), paths, path);
}

export function isProtected(paths: Paths, path: string): boolean {
  const names = path.slice(isInside(paths.workspace, path) ? paths.workspace.length : 0).split(sep);
  const isSettings = names.some((name) => SETTINGS_NAMES.includes(name.toLowerCase()));
  return isSettings || isGitControl(path) || isUnder(protectedPaths(paths), paths, path);
}

/** A workspace inside a listed folder is open all the same. Case is ignored, as it is by macOS. */
function isUnder(listed: readonly string[], { workspace }: Paths, path: string): boolean {
  const opened = (folder: string): boolean => isInside(folder, workspace) && isInside(workspace, path);
  return listed.some((folder) => isInside(folder.toLowerCase(), path.toLowerCase()) && !opened(folder));
}

function realPaths(paths: readonly string[]): string[] {
  return [...new Set(paths.map(realOrSame))];
}
