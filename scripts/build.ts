import { writeFileSync } from "node:fs";
import { bundle } from "./bundle.ts";
import { emitDeclarations } from "./declarations.ts";
import { licenceNotices } from "./licences.ts";

const metafile = await bundle();
writeFileSync("dist/THIRD-PARTY-LICENSES.txt", licenceNotices(metafile));
emitDeclarations("dist/types");
