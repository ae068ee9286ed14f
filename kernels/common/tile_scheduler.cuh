// Tile rasterization (threadblock swizzle): the order in which blocks take the tiles of C. Every kernel's tile
// scheduler uses it.
#pragma once

// The position of a tile, in units of tiles. `matrix` is the index in the batch. With split-K, `matrix` runs through
// the whole batch once for each range of k.
template <class Index> struct TileIndex {
  Index matrix, row, col;
};

// Groups the rows of tiles into bands of BAND rows, and walks each band column by column, so that blocks that run at
// the same time share A and B in L2. With SERPENTINE, every other band is walked backwards, and so begins with the
// columns of B that are still in L2.
template <unsigned BAND, bool SERPENTINE> struct TileOrder {
  // Maps a tile's number to its position. Each matrix has `down` rows and `across` columns of tiles.
  template <class Index> __device__ static TileIndex<Index> locate(Index number, Index down, Index across) {
    return locate<Index, Index>(number, across, down * across, min(Index(BAND), down) * across,
                                BAND == 1 ? 1 : (down - 1) % BAND + 1);
  }

  // The same, given the tiles of a matrix and of a band, and the rows of the last band. Each is an Index, or a type that
  // converts to one and divides faster.
  template <class Index, class Divisor>
  __device__ static TileIndex<Index> locate(Index number, Index across, Divisor per_matrix, Divisor per_band,
                                            Divisor last_height) {
    const Index matrix = number / per_matrix, tile = number - matrix * per_matrix;
    const Index band = tile / per_band, within = tile - band * per_band;
    const bool is_last = BAND > 1 && (band + 1) * per_band >= per_matrix;
    const Index step = is_last ? within / last_height : within / BAND;
    const Index row = band * BAND + within - step * (is_last ? Index(last_height) : BAND);
    return {matrix, row, SERPENTINE && band % 2 ? across - 1 - step : step};
  }
};

using RowByRow = TileOrder<1, false>;
