import type { Shell } from "../shell.ts";
import type { Confinement } from "./sandbox.ts";

type Fence = Pick<Confinement, "hidden" | "readOnly">;

/** The same shell, with more kept from every command that it sandboxes. */
export function fenced(shell: Shell, { hidden = [], readOnly = [] }: Fence): Shell {
  const tightened = <Given extends Confinement>(sandbox: Given | undefined): Given | undefined =>
    sandbox && {
      ...sandbox,
      hidden: [...hidden, ...(sandbox.hidden ?? [])],
      readOnly: [...readOnly, ...(sandbox.readOnly ?? [])],
    };
  return {
    ...shell,
    run: (command, options) => shell.run(command, { ...options, sandbox: tightened(options?.sandbox) }),
    spawn: (program, args, options) => shell.spawn(program, args, { ...options, sandbox: tightened(options?.sandbox) }),
    start: (command, options) => shell.start(command, { ...options, sandbox: tightened(options?.sandbox) }),
  };
}
