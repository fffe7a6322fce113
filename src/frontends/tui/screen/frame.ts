/** The live region: the only rows that are ever redrawn. */
export interface Frame {
  rows: readonly string[];
  caret: { row: number; column: number };
}
