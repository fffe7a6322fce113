export { editExternally } from "../host/external-editor.ts";
