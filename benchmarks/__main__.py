"""Usage: python -m benchmarks NAME... --data DIRECTORY"""

import argparse
import pkgutil
import tempfile

BENCHMARKS = {
    "ranking": "benchmarks.ranking:benchmark_ranking",
    "first-stage": "benchmarks.ranking:benchmark_first_stage",
    "cross-encoder": "benchmarks.ranking:benchmark_cross_encoder",
    "ablation": "benchmarks.ranking:benchmark_ablation",
    "blends": "benchmarks.ranking:benchmark_blends",
    "tune": "benchmarks.ranking:benchmark_tuning",
    "rerank-api": "benchmarks.ranking:benchmark_rerank_api",
    "proxy": "benchmarks.ranking:benchmark_proxy_quality",
    "labels": "benchmarks.topics:benchmark_labelling",
    "clusters": "benchmarks.topics:benchmark_clustering",
    "similar": "benchmarks.topics:benchmark_similar_documents",
    "papers": "benchmarks.papers:benchmark_papers",
    "load": "benchmarks.speed:benchmark_load",
    "search": "benchmarks.speed:benchmark_search",
    "proxy-speed": "benchmarks.speed:benchmark_proxy_speed",
    "speed": "benchmarks.speed:benchmark_speed",
    "scale": "benchmarks.scale:benchmark_scale",
    "interfaces": "benchmarks.scale:benchmark_interfaces",
    "soak": "benchmarks.soak:run_soak_test",
    "refit": "benchmarks.weights:refit_default_weights",
}
"""Maps each command-line name to `module:function`. A module is imported only when its benchmark runs."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints the tables in docs/.")
    parser.add_argument("names", nargs="+", choices=BENCHMARKS, metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", required=True, help="the test sets, laid out as docs/benchmarks.md says")
    parser.add_argument("--engine", help="an OpenSearch URL, for the rows that need one")
    parser.add_argument("--vectors", help="the lexicons/vectors directory of a SYNRANK_HOME that has vectors installed")
    parser.add_argument("--home", help="keep indexes here between runs [default: a temporary directory]")
    options = parser.parse_args()

    from benchmarks.datasets import BenchmarkContext

    with tempfile.TemporaryDirectory(prefix="synrank-bench-") as temporary_directory:
        benchmark = BenchmarkContext(options.data, options.home or temporary_directory, options.engine, options.vectors)
        for name in options.names:
            pkgutil.resolve_name(BENCHMARKS[name])(benchmark)
