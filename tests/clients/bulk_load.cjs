// Usage: node bulk_load.cjs URL API_KEY INDEX. Prints the results as JSON. NODE_PATH must contain the client.
const { Client } = require("@elastic/elasticsearch");

async function runLoad(node, apiKey, index) {
  const client = new Client({ node, auth: { apiKey } });
  const secondIndex = `${index}-second`;
  const health = await client.cluster.health({ wait_for_status: "yellow" });
  await client.indices.create({ index });
  const settings = await client.indices.putSettings({
    index,
    settings: { refresh_interval: "-1", number_of_replicas: 0 },
  });
  const statistics = await client.helpers.bulk({
    datasource: Array.from({ length: 50 }, (_, id) => ({ id, text: `大夫 ${id}` })),
    onDocument: (document) => ({ index: { _index: index, _id: String(document.id) } }),
    refreshOnCompletion: true,
  });
  await client.index({ index: secondIndex, document: { text: "天气" } });
  const refreshAll = await client.indices.refresh();
  const refreshList = await client.indices.refresh({ index: [index, secondIndex] });
  const settingsError = await client.indices
    .putSettings({ index, settings: { "index.blocks.write": true } })
    .catch((error) => error);
  return {
    health: health.status,
    acknowledged: settings.acknowledged,
    successful: statistics.successful,
    refreshAllFailures: refreshAll._shards.failed,
    refreshListShards: refreshList._shards.successful,
    settingsErrorStatus: settingsError.statusCode,
  };
}

runLoad(...process.argv.slice(2)).then((results) => console.log(JSON.stringify(results)));
