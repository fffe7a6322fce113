export const isAllowed = (name) => !name.startsWith(".");
