import { MAX_UPLOAD_MB } from "../policy/quota.mjs";

export const accepts = (megabytes) => megabytes <= MAX_UPLOAD_MB;
