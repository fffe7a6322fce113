export const MAX_FILES = 20;
export const MAX_UPLOAD_MB = 20;
