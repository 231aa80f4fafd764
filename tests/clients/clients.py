"""Unmodified clients and tools against the real server. `make test-clients` runs this."""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.request

import redis

PASSWORD = "correct horse"
EXPORTER = "build/packages/prometheus-redis-exporter/usr/bin/prometheus-redis-exporter"
STOCK_CONFIGURATION = "build/packages/redis-server/etc/redis/redis.conf"
PATIENCE_S = 30


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(attempt, expected_error):
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return attempt()
        except expected_error:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Served(unittest.TestCase):
    """A new server for each test, started from Debian's stock redis.conf."""

    def setUp(self):
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        directory = self.stack.enter_context(tempfile.TemporaryDirectory())
        self.port = free_port()
        self.log = f"{directory}/log"
        self.stack.enter_context(running(
            os.environ["VENN_SERVER"], STOCK_CONFIGURATION, "--port", str(self.port), "--dir", f"{directory}/data",
            "--logfile", self.log, "--pidfile", f"{directory}/pid", "--requirepass", PASSWORD))
        self.redis = redis.Redis("127.0.0.1", self.port, password=PASSWORD, decode_responses=True)
        self.stack.callback(self.redis.connection_pool.disconnect)
        eventually(self.redis.dbsize, redis.ConnectionError)


class StockConfiguration(Served):
    def test_does_not_weaken_durability(self):
        self.assertEqual(self.redis.config_get("append*"), {"appendonly": "yes", "appendfsync": "always"})
        with open(self.log, encoding="utf-8") as log:
            text = log.read()
        self.assertEqual(text.count(" appendfsync,"), 1)
        self.assertNotIn(PASSWORD, text)


class RedisPy(Served):
    def test_sets_and_sorted_sets(self):
        self.redis.sadd("a", 1, 2, "x")
        self.redis.sadd("b", 2, "x", "y")
        self.assertEqual(self.redis.sinter("a", "b"), {"2", "x"})
        self.redis.zadd("board", {f"p{i}": i / 2 for i in range(1000)})
        self.assertEqual(self.redis.zrevrange("board", 0, 0, withscores=True), [("p999", 499.5)])
        self.assertEqual(len(dict(self.redis.zscan_iter("board"))), 1000)

    def test_optimistic_transaction_retries(self):
        attempts = []

        def double(pipe):
            attempts.append(int(pipe.get("n")))
            if len(attempts) == 1:
                self.redis.set("n", 5)
            pipe.multi()
            pipe.set("n", attempts[-1] * 2)

        self.redis.set("n", 1)
        self.redis.transaction(double, "n")
        self.assertEqual((attempts, self.redis.get("n")), ([1, 5], "10"))

    def test_lock_excludes(self):
        def add_twenty():
            for _ in range(20):
                with self.redis.lock("lock", timeout=PATIENCE_S, sleep=0.001):
                    self.redis.set("count", int(self.redis.get("count") or 0) + 1)

        threads = [threading.Thread(target=add_twenty) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(self.redis.get("count"), "80")

    def test_lock_extends_and_outlives_the_script_cache(self):
        lock = self.redis.lock("lock", timeout=100)
        self.assertTrue(lock.acquire())
        lock.extend(100)
        self.assertGreater(self.redis.ttl("lock"), 100)
        self.redis.script_flush()
        lock.reacquire()
        self.assertLessEqual(self.redis.ttl("lock"), 100)
        self.redis.set("lock", "another owner")
        self.assertRaises(redis.exceptions.LockNotOwnedError, lock.release)

    def test_pubsub(self):
        with self.redis.pubsub() as subscriber:
            subscriber.psubscribe("news.*")
            self.assertEqual(subscriber.get_message(timeout=PATIENCE_S)["type"], "psubscribe")
            self.assertEqual(self.redis.publish("news.sets", "hello"), 1)
            self.assertEqual(subscriber.get_message(timeout=PATIENCE_S)["data"], "hello")

    def test_introspection_parses(self):
        self.assertEqual(self.redis.command()["sadd"]["arity"], -3)
        self.assertEqual(self.redis.client_info()["db"], 0)
        self.redis.config_set("slowlog-log-slower-than", 0)
        with self.redis.monitor() as monitor:
            self.redis.sadd("s", "a")
            self.assertIn("SADD s a", (monitor.next_command()["command"] for _ in range(2)))
        self.assertEqual(self.redis.info()["db0"]["keys"], 1)
        self.assertTrue(any("SADD" in str(entry["command"]) for entry in self.redis.slowlog_get()))


class Node(Served):
    def test_node_redis_ioredis_and_rate_limiter(self):
        settings = {"VENN_PORT": str(self.port), "VENN_PASSWORD": PASSWORD}
        subprocess.run(["node", "tests/clients/clients.js"], env=os.environ | settings, check=True,
                       timeout=4 * PATIENCE_S)


class Tutorial(Served):
    def test_its_programs_print_what_it_says(self):
        with open("docs/tutorial.md", encoding="utf-8") as file:
            page = file.read()
        self.redis.config_set("requirepass", "")
        for line in re.findall(r"^> ((?:SADD|ZADD (?!jobs)).*)$", page, re.MULTILINE):
            self.redis.execute_command(*shlex.split(line))
        blocks = re.findall(r"^```(\w+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
        self.assertEqual([language for language, _ in blocks], ["text", "python", "js", "js"])
        interpreters = {"python": [sys.executable, "-"], "js": ["node", "--input-type=module"]}
        for language, program in blocks[1:]:
            with self.subTest(program=program):
                self.assertEqual(program.count("6379"), 1)
                output = subprocess.run(interpreters[language], input=program.replace("6379", str(self.port)),
                                        cwd=os.path.dirname(os.environ["NODE_PATH"]), check=True, text=True,
                                        stdout=subprocess.PIPE, timeout=PATIENCE_S).stdout
                self.assertEqual(output, blocks[0][1])
                self.assertEqual(self.redis.keys("*jobs"), [])


class Tools(Served):
    def setUp(self):
        super().setUp()
        self.redis.sadd("large", *range(0, 5000000, 1000))
        self.redis.sadd("small", "a")
        self.redis.set("text", "hello")
        self.address = ["-h", "127.0.0.1", "-p", str(self.port), "-a", PASSWORD]

    def run_tool(self, tool, *arguments, text_in=None):
        return subprocess.run([tool, *self.address, *arguments], input=text_in, check=True, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE_S).stdout

    def test_bigkeys_memkeys_and_scan(self):
        self.assertRegex(self.run_tool("redis-cli", "--bigkeys"), r"Biggest +set found .*large.* has 5000 members")
        self.assertRegex(self.run_tool("redis-cli", "--memkeys"), r"Biggest +set found .*large.* has \d{4,} bytes")
        self.assertEqual(self.run_tool("redis-cli", "--no-auth-warning", "--scan", "--pattern", "s*"), "small\n")

    def test_stat(self):
        with running("stdbuf", "-oL", "redis-cli", "--no-auth-warning", *self.address, "--stat",
                     stdout=subprocess.PIPE, text=True) as stat:
            row = [stat.stdout.readline() for _ in range(3)][-1]
        self.assertRegex(row, r"^3 +[\d.]+[KM] +2 +0 +\d+")

    def test_pipe(self):
        requests = "".join(f"SADD piped {i}\r\n" for i in range(1000))
        self.assertIn("errors: 0, replies: 1000", self.run_tool("redis-cli", "--pipe", text_in=requests))
        self.assertEqual(self.redis.scard("piped"), 1000)

    def test_help_shows_our_usage(self):
        self.assertIn("key member [member ...]", self.run_tool("redis-cli", text_in="help sadd\n"))

    def test_benchmark(self):
        output = self.run_tool("redis-benchmark", "-n", "200", "-q", "-t", "sadd,zadd")
        self.assertEqual(output.count("requests per second"), 2)
        self.assertNotIn("WARNING", output)

    def test_exporter(self):
        web = f"127.0.0.1:{free_port()}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with running(EXPORTER, "-redis.addr", f"redis://127.0.0.1:{self.port}", "-redis.password", PASSWORD,
                     "-web.listen-address", web, "-check-keys", "large", stderr=subprocess.DEVNULL):
            with eventually(lambda: opener.open(f"http://{web}/metrics"), OSError) as page:
                metrics = page.read().decode().splitlines()
        for line in ["redis_up 1", 'redis_db_keys{db="db0"} 3', 'redis_commands_total{cmd="sadd"} 2',
                     'redis_key_size{db="db0",key="large"} 5000', "redis_config_maxclients 10000",
                     'redis_exporter_last_scrape_error{err=""} 0']:
            self.assertIn(line, metrics)


if __name__ == "__main__":
    unittest.main()
