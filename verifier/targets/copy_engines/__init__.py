"""Tensor descriptors: what the copy engines of NVIDIA (TMA) and AMD (TDM) need of an encoding.

A descriptor's encoding tells the engine how to arrange a block in shared memory, and the threads
read it by the buffer's encoding.
"""
