// Acts at the end of a turn: warns when code has changed and no test has.
import type { Extension } from "zencode/experimental";

const CODE = /\.(ts|js|py|go|rs)$/;
const TEST = /(^|[/._])(tests?|spec)[/._]/;

const untested: Extension = ({ main }) => ({
  turnEnd({ changedFiles }) {
    const code = changedFiles.filter((path) => CODE.test(path));
    if (code.length > 0 && !code.some((path) => TEST.test(path))) {
      main.warn(`No test changed with ${code.join(", ")}.`);
    }
  },
});

export default untested;
