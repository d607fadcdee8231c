"""Scaling with the document count, and the latency of each feature through Python, HTTP and the CLI."""

import itertools
import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.datasets import print_table
from benchmarks.peers import HttpClient
from benchmarks.serving import run_command, run_server, start_command
from benchmarks.speed import format_duration, iterate_titles, time_call, time_calls

DOCUMENT_COUNTS = (20_000, 100_000, 1_000_000)
CLUSTERED_DOCUMENT_COUNT = 100_000
CLIENT_COUNT = 8


def generate_short_documents(benchmark, count):
    """Yield `count` documents. Each joins halves of two headlines of one class, which preserves term frequencies."""
    rng, by_label = random.Random(0), {}
    for document in benchmark.read_documents("zh-thucnews-titles"):
        by_label.setdefault(document["label"], []).append(document["text"])
    for document_id in range(count):
        label = rng.choice(sorted(by_label))
        first, second = rng.sample(by_label[label], 2)
        yield {"id": document_id, "text": f"{first[:12]} {second[-12:]}", "label": label}


def measure_command(benchmark, *arguments):
    """Return a command's duration in seconds and the peak anonymous PSS of its process tree in MB."""
    start_time, process, peak_kilobytes = time.perf_counter(), start_command(benchmark, *arguments), 0
    while process.poll() is None:
        try:
            processes = [parent := psutil.Process(process.pid), *parent.children()]
            # Anonymous PSS excludes the memory-mapped index files, which the kernel can evict.
            peak_kilobytes = max(peak_kilobytes, sum(_read_anonymous_pss(member.pid) for member in processes))
        except psutil.Error, OSError:
            pass
        time.sleep(0.2)
    assert process.returncode == 0
    return time.perf_counter() - start_time, round(peak_kilobytes / 1024)


def _read_anonymous_pss(pid):
    with open(f"/proc/{pid}/smaps_rollup") as file:  # noqa: PTH123
        return sum(int(line.split()[1]) for line in file if line.startswith("Pss_Anon:"))


def measure_under_load(url, path, queries):
    """Return the search latencies of `CLIENT_COUNT` clients with one writer, and the median add-then-search time."""
    stop, writer = threading.Event(), HttpClient(url)

    def add_and_search(sequence_number):
        word = f"zq{sequence_number}x{time.time_ns()}x"
        writer.send_json("POST", f"{path}/documents", [{"id": word, "text": f"新的文档 {word}"}])
        assert writer.send_json("POST", f"{path}/search", {"query": word})["total"] == 1

    def write_documents():
        for sequence_number in itertools.takewhile(lambda _: not stop.wait(0.1), itertools.count()):
            add_and_search(sequence_number)

    def time_searches(client_queries):
        http_client = HttpClient(url)
        return time_calls(
            lambda query: http_client.send_json("POST", f"{path}/search", {"query": query}), client_queries, 20
        )

    with ThreadPoolExecutor(CLIENT_COUNT + 1) as pool:
        writer_future = pool.submit(write_documents)
        search_seconds = np.concatenate(
            list(pool.map(time_searches, [queries[offset::CLIENT_COUNT] for offset in range(CLIENT_COUNT)]))
        )
        stop.set()
        writer_future.result()
    return search_seconds, np.median(time_calls(add_and_search, range(30)))


def benchmark_scale(benchmark):
    queries, rows = list(iterate_titles(benchmark)), []
    for document_count in DOCUMENT_COUNTS:
        name, file = f"scale-{document_count}", benchmark.home / "scale.jsonl"
        with file.open("w", encoding="utf-8") as lines:
            lines.writelines(
                json.dumps(document, ensure_ascii=False) + "\n"
                for document in generate_short_documents(benchmark, document_count)
            )
        load_seconds, peak_megabytes = measure_command(benchmark, "index", name, file)
        disk_bytes = sum(path.stat().st_size for path in (benchmark.home / "indexes" / name).rglob("*"))
        with run_server(benchmark) as server:
            path = f"/v1/indexes/{name}"
            idle_seconds = time_calls(
                lambda query, path=path: server.http_client.send_json("POST", f"{path}/search", {"query": query}),
                queries[-400:],
                100,
            )
            concurrent_seconds, write_seconds = measure_under_load(server.url, path, queries[:2_400])
        rows.append(
            [
                f"{document_count:,}",
                format_duration(load_seconds),
                f"{peak_megabytes} MB",
                round(disk_bytes / document_count),
                *map(
                    format_duration,
                    (np.median(idle_seconds), *np.percentile(concurrent_seconds, [50, 99]), write_seconds),
                ),
            ]
        )
        if document_count == CLUSTERED_DOCUMENT_COUNT:
            clustering = measure_command(benchmark, "cluster", name)
        benchmark.client.index(name).drop()
    print_table(
        [
            "Documents",
            "Load",
            "Its memory",
            "Bytes each",
            "Search alone",
            "8 clients, median",
            "8 clients, p99",
            "Add one and find it",
        ],
        rows,
    )
    print(f"Clustering {CLUSTERED_DOCUMENT_COUNT:,} documents: {format_duration(clustering[0])}, {clustering[1]} MB")

    benchmark.get_index("zh-sogou")
    with run_server(benchmark) as server, ThreadPoolExecutor(4) as pool:
        # One connection per search distributes the requests over both workers.
        def count_hits(query):
            return HttpClient(server.url).send_json("POST", "/v1/indexes/zh-sogou/search", {"query": query})["total"]

        first_search_seconds = time_call(count_hits, queries[0])
        search_count = len(list(pool.map(count_hits, queries)))
        uss_megabytes = [worker.memory_full_info().uss >> 20 for worker in server.workers]
    print(
        f"A worker's first search: {format_duration(first_search_seconds)}. "
        f"After {search_count:,} searches, the two workers' USS in MB: {uss_megabytes}"
    )
    interpreter_seconds, help_seconds = (
        np.median([time_call(subprocess.check_output, [sys.executable, *arguments]) for _ in range(15)])
        for arguments in (["-c", ""], ["-m", "synrank", "--help"])
    )
    print(
        f"synrank --help: {format_duration(help_seconds)}, "
        f"{help_seconds / interpreter_seconds:.1f}x a bare Python start"
    )


def benchmark_interfaces(benchmark):
    """Measure median latencies, on corpora and queries that the speed benchmarks do not use."""
    chinese, english = benchmark.read_documents("zh-fudan10"), benchmark.read_documents("en-20newsgroups")
    small_index = benchmark.client.index("hundred")
    small_index.add(chinese[::28])
    word_queries = [judged_query.query for judged_query in benchmark.read_test_queries("zh-capretrieval", 30)]
    question_queries = [judged_query.query for judged_query in benchmark.read_test_queries("en-cranfield", 30)]
    zh_texts, en_texts = (
        [document["text"][:600] for document in documents[::90][:30]] for documents in (chinese, english)
    )
    papers = [
        "\n".join(document["text"] for document in chinese[offset : offset + 30])[:30_000]
        for offset in range(0, 900, 30)
    ]
    cases = [
        ("Search 100 documents, one word", "search", "hundred", "query", word_queries),
        ("Search 20,000 titles, one word", "search", "zh-thucnews-titles", "query", word_queries),
        ("Search Chinese articles, a paragraph", "search", "zh-fudan10", "query", zh_texts),
        ("Search English posts, a question", "search", "en-20newsgroups", "query", question_queries),
        ("Search English posts, a paragraph", "search", "en-20newsgroups", "query", en_texts),
        (
            "Similar English posts, by id",
            "similar",
            "en-20newsgroups",
            "id",
            [document["_id"] for document in english[::600]],
        ),
        ("Similar to a pasted paper", "similar", "zh-fudan10", "text", papers),
        ("Cluster 100 English hits", "cluster", "en-20newsgroups", "query", question_queries),
        ("Classify a paper", "classify", "zh-fudan10", "texts", [[paper] for paper in papers]),
    ]
    rows = []
    with run_server(benchmark, workers=1) as server:
        for label, action, name, option, inputs in cases:
            index = small_index if name == "hundred" else benchmark.get_index(name)
            path = f"/v1/indexes/{name}/{action}{'s' * (action == 'cluster')}"
            python_seconds = time_calls(
                lambda value, method=getattr(index, action), option=option: method(**{option: value}), inputs, 3
            )
            http_seconds = time_calls(
                lambda value, path=path, option=option: server.http_client.send_json("POST", path, {option: value}),
                inputs,
                3,
            )
            flag = [f"--{option}"] if (action, option) in (("similar", "text"), ("cluster", "query")) else ["--"]
            cli_seconds = time_call(
                run_command, benchmark, action, name, *flag, inputs[0][0] if option == "texts" else inputs[0]
            )
            rows.append(
                [
                    label,
                    format_duration(np.median(python_seconds)),
                    format_duration(np.median(http_seconds)),
                    format_duration(cli_seconds),
                ]
            )
        paper_pairs = list(itertools.pairwise(papers))
        python_seconds = time_calls(lambda texts: benchmark.client.compare(*texts, "cd_sim"), paper_pairs, 3)
        http_seconds = time_calls(
            lambda texts: server.http_client.send_json(
                "POST", "/v1/similarity", {"a": texts[0], "b": texts[1], "method": "cd_sim"}
            ),
            paper_pairs,
            3,
        )
        rows.append(
            [
                "Compare two papers",
                format_duration(np.median(python_seconds)),
                format_duration(np.median(http_seconds)),
                format_duration(time_call(run_command, benchmark, "compare", "-m", "cd_sim", "--", *paper_pairs[0])),
            ]
        )
    print_table(["Job", "Python", "HTTP", "CLI, with its start"], rows)
