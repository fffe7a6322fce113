export function formatTokens(count: number): string {
  if (count < 1000) return String(Math.round(count));
  return count < 999_500 ? `${Number((count / 1000).toPrecision(3))}k` : `${Number((count / 1e6).toPrecision(3))}M`;
}

export function formatCost(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
}

export function formatDuration(ms: number): string {
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

/** In plain characters, which read the same in a log and without colour. */
export function progressBar(fraction: number): string {
  return `[${"#".repeat(Math.floor(10 * Math.min(1, fraction))).padEnd(10, "-")}]`;
}

// The rest are for looking at single calls, where those above would round to nothing.

export function formatElapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const minutes = Math.round(ms / 60_000);
  return minutes < 60 ? formatDuration(ms) : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatShare(part: number, whole: number): string {
  // Only all of it is 100%.
  return `${whole > 0 ? Math.min(Math.round((100 * part) / whole), part < whole ? 99 : 100) : 0}%`;
}
