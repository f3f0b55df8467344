package history

const ChunkSize = chunkSize
