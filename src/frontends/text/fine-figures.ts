// For looking at single calls, where the usual figures would round to nothing.
import { formatBytes, formatDuration } from "./figures.ts";

export function formatElapsed(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const minutes = Math.round(ms / 60_000);
  return minutes < 60 ? formatDuration(ms) : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e5 ? `${(bytes / 1000).toFixed(1)} kB` : formatBytes(bytes);
}

export function formatShare(part: number, whole: number): string {
  // Only all of it is 100%.
  return `${whole > 0 ? Math.min(Math.round((100 * part) / whole), part < whole ? 99 : 100) : 0}%`;
}
