import { main } from "./frontends/cli/main.ts";

// A reader that leaves early, such as `head`, is no reason to crash in the middle of a turn.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

const flushed = (stream: NodeJS.WriteStream): Promise<unknown> => new Promise((resolve) => stream.write("", resolve));

main(process.argv.slice(2)).then(async (status) => {
  await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
  // An idle connection or an open stdin would otherwise keep the process alive.
  process.exit(status);
});
