// node-redis, ioredis and rate-limiter-flexible against the server that clients.py has started.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const test = require('node:test');
const Redis = require('ioredis');
const { RateLimiterRedis } = require('rate-limiter-flexible');
const { createClient } = require('redis');

const host = '127.0.0.1';
const port = Number(process.env.VENN_PORT);
const password = process.env.VENN_PASSWORD;

async function nodeRedis(t, RESP) {
  const client = await createClient({ socket: { host, port }, password, RESP }).connect();
  t.after(() => client.destroy());
  return client;
}

function ioredis(t) {
  const client = new Redis({ host, port, password });
  t.after(() => client.disconnect());
  return client;
}

for (const RESP of [2, 3]) {
  test(`node-redis, RESP${RESP}`, async (t) => {
    const client = await nodeRedis(t, RESP);
    await client.flushAll();
    const [added, , shared] = await client.multi().sAdd('a', ['1', 'x']).sAdd('b', ['x', 'y']).sInter(['a', 'b']).exec();
    assert.deepEqual([added, shared], [2, ['x']]);
    await client.zAdd('board', [{ score: 1.5, value: 'al' }, { score: Infinity, value: 'bo' }]);
    assert.deepEqual(await client.zRangeWithScores('board', 0, -1), [
      { value: 'al', score: 1.5 },
      { value: 'bo', score: Infinity },
    ]);
    assert.equal(await client.eval('return redis.call("SCARD", KEYS[1])', { keys: ['a'] }), 2);

    const subscriber = await nodeRedis(t, RESP);
    let deliver;
    const delivered = new Promise((resolve) => (deliver = resolve));
    await subscriber.subscribe('news', deliver);
    await client.publish('news', 'hello');
    assert.equal(await delivered, 'hello');
  });
}

test('ioredis', async (t) => {
  const [client, other] = [ioredis(t), ioredis(t)];
  assert.deepEqual(await client.pipeline().sadd('s', 1, 2, 3).scard('s').exec(), [[null, 3], [null, 3]]);

  client.defineCommand('enqueue', {
    numberOfKeys: 1,
    lua: 'return redis.call("ZADD", KEYS[1], cjson.decode(ARGV[1]).priority, ARGV[1])',
  });
  const taken = other.bzpopmin('jobs', 0);
  assert.equal(await client.enqueue('jobs', '{"priority":2.5}'), 1);
  assert.deepEqual(await taken, ['jobs', '{"priority":2.5}', '2.5']);

  await other.subscribe('events');
  const heard = once(other, 'message');
  await client.eval('return redis.call("PUBLISH", "events", "done")', 0);
  assert.deepEqual(await heard, ['events', 'done']);
});

test('rate-limiter-flexible admits exactly its points', async (t) => {
  const stores = [{ storeClient: ioredis(t) }, { storeClient: await nodeRedis(t, 3), useRedisPackage: true }];
  const limiters = stores.map((store) => new RateLimiterRedis({ ...store, points: 10, duration: 600 }));
  const outcomes = await Promise.allSettled(Array.from({ length: 40 }, (_, i) => limiters[i % 2].consume('user')));
  assert.equal(outcomes.filter((outcome) => outcome.status === 'fulfilled').length, 10);
  const state = await limiters[0].get('user');
  assert.equal(state.consumedPoints, 40);
  assert.ok(state.msBeforeNext > 0);
});
