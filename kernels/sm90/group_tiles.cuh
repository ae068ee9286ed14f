// The tiles along the rows of a product with groups. group_tiles.cu lists them, and the wgmma kernel walks the list.
#pragma once

// The rows from `first` on, as far as a tile reaches, but not beyond `end`, where the group ends.
struct alignas(16) GroupTile {
  int group, first, end;
};

// Mirrored by src/backend/builtin/wgmma/groups.rs. The tiles follow it in memory.
struct alignas(GroupTile) GroupTiles {
  unsigned count;

  __device__ GroupTile &operator[](unsigned index) { return reinterpret_cast<GroupTile *>(this + 1)[index]; }
};
