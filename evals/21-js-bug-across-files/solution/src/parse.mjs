export const parseTrip = (line) => {
  const [driver, distance] = line.split(",");
  return { driver, km: Number(distance) };
};
