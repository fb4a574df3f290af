// A team's roost serves another in this file's place.

export const isRoost = false;
