/** A place where the loop hands over: answering a prompt, asking the model, or acting on a call. */
export type Seam<In, Out> = (input: In, signal: AbortSignal) => Promise<Out>;

/** Adds one behaviour round a seam. */
export type Wrapper<In, Out> = (next: Seam<In, Out>) => Seam<In, Out>;

/** The first wrapper is the outermost. */
export function wrap<In, Out>(wrappers: readonly Wrapper<In, Out>[], inner: Seam<In, Out>): Seam<In, Out> {
  return wrappers.reduceRight((next, wrapper) => wrapper(next), inner);
}
