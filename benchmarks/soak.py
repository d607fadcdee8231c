"""A ten-minute soak test with 32 clients that search and write. It kills one worker and restarts OpenSearch."""

import itertools
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3

import synrank
from benchmarks.serving import run_server
from benchmarks.speed import iterate_titles
from tests.support.processes import create_cluster_server, send_json

DURATION_SECONDS, BASELINE_SECONDS, KILL_SECONDS, RESTART_SECONDS = 600, 120, 60, 300
CLIENT_COUNT = 32
WRITE_FRACTION = 0.1
RECONNECT_FRACTION = 0.05
"""Without reconnects, all persistent connections would stay on the surviving worker, leaving its replacement idle."""


def run_soak_test(benchmark):
    """Start a dedicated OpenSearch node and run the soak test against it."""
    queries = list(iterate_titles(benchmark))
    with (
        tempfile.TemporaryDirectory() as node_directory,
        create_cluster_server("opensearch", node_directory) as cluster,
    ):
        index = synrank.Client(cluster.url, home=benchmark.home).index("soak", shards=3, replicas=0)
        index.load(benchmark.get_corpus_path("zh-thucnews-titles"))
        with run_server(benchmark, "serve", "--engine", cluster.url) as server:
            start_time, acknowledged, errors, requests = time.monotonic(), [], [], itertools.count()

            def run_client(seed):
                rng = random.Random(seed)
                while time.monotonic() - start_time < DURATION_SECONDS:
                    text, id, is_write = rng.choice(queries), f"soak-{next(requests)}", rng.random() < WRITE_FRACTION
                    path, body = ("documents", [{"id": id, "text": text}]) if is_write else ("search", {"query": text})
                    headers = {"Connection": "close"} if rng.random() < RECONNECT_FRACTION else {}
                    try:
                        status, response = send_json(
                            "POST", f"{server.url}/v1/indexes/soak/{path}", body, headers=headers
                        )
                    except urllib3.exceptions.HTTPError:
                        status = None
                    if status != 200:
                        errors.append(round(time.monotonic() - start_time))
                        time.sleep(0.2)
                    elif is_write and not response["errors"]:
                        acknowledged.append(id)

            def measure_memory(elapsed_seconds):
                time.sleep(max(0, start_time + elapsed_seconds - time.monotonic()))
                workers = [worker.memory_full_info() for worker in server.workers]
                total_pss = server.workers[0].parent().memory_full_info().pss + sum(usage.pss for usage in workers)
                worker_uss = [usage.uss for usage in workers]
                print(
                    f"At {elapsed_seconds} s, in MB: PSS {total_pss >> 20}, USS {[size >> 20 for size in worker_uss]}",
                    flush=True,
                )
                return total_pss, sum(worker_uss)

            with ThreadPoolExecutor(CLIENT_COUNT) as pool:
                clients = [pool.submit(run_client, seed) for seed in range(CLIENT_COUNT)]
                measure_memory(KILL_SECONDS)
                server.workers[0].kill()
                baseline_memory = measure_memory(BASELINE_SECONDS)
                measure_memory(RESTART_SECONDS)
                cluster.stop_server(signal.SIGKILL)
                cluster.start_server()
                recovery_seconds = time.monotonic() - start_time
                measure_memory((RESTART_SECONDS + DURATION_SECONDS) // 2)
                final_memory = measure_memory(DURATION_SECONDS)
                for future in clients:
                    future.result()

            stored_ids = {document.get("id") for document in index.export()}
            time.sleep(2)
            with run_server(benchmark, "serve", "--engine", cluster.url, workers=1) as replica:
                page_pairs = (
                    [
                        instance.http_client.send_json("POST", "/v1/indexes/soak/search", {"query": query})["hits"]
                        for instance in (server, replica)
                    ]
                    for query in queries[:200]
                )
                identical_count = sum(left == right for left, right in page_pairs)
    print(
        f"{next(requests):,} requests; {len(acknowledged):,} acknowledged, {len(set(acknowledged) - stored_ids)} lost"
    )
    print(
        f"A worker was killed at {KILL_SECONDS} s; "
        f"OpenSearch was down from {RESTART_SECONDS} s to {recovery_seconds:.0f} s"
    )
    print(f"{len(errors):,} errors, in seconds {sorted(set(errors))}")
    for name, before, after in zip(
        ("The whole service (PSS)", "The workers' own (USS)"), baseline_memory, final_memory, strict=True
    ):
        print(
            f"{name}: {before >> 20} MB at {BASELINE_SECONDS} s, "
            f"{after >> 20} MB at the end ({after / before - 1:+.1%})"
        )
    print(f"Two replicas gave the same page for {identical_count} of 200 queries")
