import { watchOutput } from "./frontends/cli/delivery.ts";
import { main } from "./frontends/cli/main.ts";

const delivered = watchOutput();

main(process.argv.slice(2))
  .then(delivered)
  // An idle connection or an open stdin would otherwise keep the process alive.
  .then((status) => process.exit(status));
