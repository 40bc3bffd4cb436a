"""The front end and the passes that Triton's back ends share, in releases 3.4 to 3.9."""

from verifier.targets.target import Role, Target, register

# The name of the run between a kernel's `.ttgir` and its `.llir`, as a cache holds them.
LOWERING_STAGE = "ttgir-to-llir"

TRITON = register(
    Target(
        name="triton",
        passes={
            "inline": Role.STARTS_COMPILE,
            "gluon-inline": Role.STARTS_COMPILE | Role.FOLLOWS_FLATTENING,
            "canonicalize": Role.CLEANUP,
            "convert-*": Role.CONVERSION,
            "*convert-triton-to-tritongpu": Role.LAYOUT | Role.ASSIGNS_LAYOUTS,
            "*tritongpu-coalesce": Role.LAYOUT,
            "*-layout-conversions": Role.LAYOUT,
            "*optimize-thread-locality": Role.LAYOUT,
            "*optimize-dot-operands": Role.LAYOUT,
            "*reduce-data-duplication": Role.LAYOUT,
            "*optimize-descriptor-encoding": Role.LAYOUT | Role.ASSIGNS_DESCRIPTORS,
            "*pipeline": Role.SCHEDULER | Role.PIPELINES,
            "*schedule-loops": Role.SCHEDULER,
            "*prefetch": Role.SCHEDULER,
            "*reorder-instructions": Role.SCHEDULER,
            "*fuse-nested-loops": Role.DERIVES_LOOP_BOUNDS,
            "*loop-unroll": Role.DERIVES_LOOP_BOUNDS,
            "*-sanitizer": Role.SANITIZER,
            "allocate-shared-memory*": Role.PLACES_SHARED_MEMORY,
            "convert-scf-to-cf": Role.FLATTENS_LOOPS,
            LOWERING_STAGE: Role.LOWERING,
        },
        stage_openings=(("convert-triton-to-tritongpu",),),
        stage_closings=(
            ("triton-loop-unroll",),
            ("gluon-canonicalize", "tritongpu-combine-tensor-select-and-if"),
            ("tritongpu-canonicalize", "tritongpu-combine-tensor-select-and-if"),
            ("tritoninstrument-fp-sanitizer",),
            ("tritongpu-remove-layout-conversions", "canonicalize", "cse"),
        ),
        cache_products=(".llir", ".json", ".so"),
        errors_outside_passes=("errors.CompilationError",),
    )
)
