/** How far `npm run test:slow` explores each story. `npm run model` can go further. */
export const bounds = { departures: 1, seed: 1, walks: 25, walkLength: 60 };
