"""What a plug-in imports in order to add a transform."""

from onmt.data.transform import Transform, register_transform

__all__ = ["Transform", "register_transform"]
