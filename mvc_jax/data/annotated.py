"""The views inside AnnData and MuData objects, found without importing either package."""

from typing import Any

from mvc_jax.data.view import View, is_frame


def is_annotated(value: Any) -> bool:
    return hasattr(value, "obs_names") and hasattr(value, "obsm")


def annotated_views(annotated: Any) -> tuple[dict[str, Any], list[str]]:
    """Every matrix that could be a view, by name, and the names of those used unless told.

    Layers and `obsm` entries named `X_...` are by convention computed from `X`, so they would
    count one measurement twice.
    """
    if hasattr(annotated, "mod"):
        offered: dict[str, Any] = {}
        usual = []
        for modality, part in annotated.mod.items():
            inner, inner_usual = annotated_views(part)
            renamed = {name: f"{modality}/{name}" for name in inner} | {"X": modality}
            offered |= {renamed[name]: view for name, view in inner.items()}
            usual += [renamed[name] for name in inner_usual]
        return offered, usual

    ids = annotated.obs_names.to_numpy()
    features = tuple(map(str, annotated.var_names))
    offered = {}
    if annotated.X is not None:
        offered["X"] = View(_in_memory(annotated.X), ids, features)
    usual = list(offered)
    for name, layer in annotated.layers.items():
        if name is not None:  # newer versions list X itself as the layer None
            offered[f"layers/{name}"] = View(_in_memory(layer), ids, features)
    for name, entry in annotated.obsm.items():
        offered[f"obsm/{name}"] = entry if is_frame(entry) else View(entry, ids)
        kinds = entry.dtypes if is_frame(entry) else [entry.dtype]
        numeric = entry.ndim > 1 and all(kind.kind in "biuf" for kind in kinds)
        if numeric and not name.startswith("X_") and name != "spatial":
            usual.append(f"obsm/{name}")
    return offered, usual or list(offered)


def _in_memory(matrix: Any) -> Any:
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
