// What tools make in a project, as opposed to what people write.

const CACHE =
  /^(__pycache__|\.(pytest|mypy|ruff)_cache|\.(cache|vite|vite-temp|turbo|hypothesis|nyc_output|gradle|eslintcache)|\.coverage(\..+)?|.+\.(pyc|tsbuildinfo))$/;
const DEPENDENCIES = /^(node_modules|site-packages)$/;
const BUILD_OUTPUT = /^(target|build|dist|out|coverage|htmlcov|\.next|\.tox)$/;

const within = (pattern: RegExp) => (path: string) => path.split("/").some((name) => pattern.test(name));

export const isCache: (path: string) => boolean = within(CACHE);
export const isDependency: (path: string) => boolean = within(DEPENDENCIES);
/** By its name alone, so also ask who wrote it. */
export const isBuildOutput: (path: string) => boolean = within(BUILD_OUTPUT);

export function isGenerated(path: string): boolean {
  return isCache(path) || isBuildOutput(path) || isDependency(path);
}
