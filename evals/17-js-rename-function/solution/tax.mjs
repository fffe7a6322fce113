export function withVat(net) {
  return net * 1.25;
}
