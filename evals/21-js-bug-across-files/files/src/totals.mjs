export function totals(trips) {
  const byDriver = {};
  for (const { driver, km } of trips) byDriver[driver] = (byDriver[driver] ?? 0) + km;
  return byDriver;
}
