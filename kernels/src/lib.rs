//! Reference kernels and sparse formats, each of which declares its FLOPs and bytes.
