"""The defaults beside the published settings on mfeat6, whose six-column view can take over."""

from common import Log, parser, table

import mvc_jax as mvc

CLASSES = (mvc.MultiViewKMeans, mvc.CDMKM, mvc.MKKM, mvc.ApproxMKKM, mvc.SimpleMKKM)

if __name__ == "__main__":
    options = parser(__doc__, ["mfeat6"], seeds=10).parse_args()
    methods = {cls.__name__: cls() for cls in CLASSES}
    methods |= {f"{cls.__name__}.paper": cls.paper() for cls in CLASSES}
    print(table(Log(options.out / "runs.jsonl").compare(methods, options.sets, options.seeds)).T)
