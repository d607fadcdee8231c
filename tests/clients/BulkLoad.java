// Usage: java -cp CLASSPATH BulkLoad.java URL API_KEY INDEX. Prints one key=value line per result.
import co.elastic.clients.elasticsearch.ElasticsearchClient;
import co.elastic.clients.elasticsearch._types.ElasticsearchException;

void main(String[] arguments) throws IOException {
    var index = arguments[2];
    var document = Map.of("text", "大夫");
    try (var client = ElasticsearchClient.of(config -> config.host(arguments[0]).apiKey(arguments[1]))) {
        IO.println("ping=" + client.ping().value());
        IO.println("version=" + client.info().version().number());
        IO.println("health=" + client.cluster().health().status().jsonValue());
        client.indices().create(request -> request.index(index));
        client.indices().putSettings(request -> request.index(index).settings(settings -> settings.numberOfReplicas("0")));
        IO.println("index=" + client.index(request -> request.index(index).id("1").document(document)).result().jsonValue());
        IO.println("create=" + client.create(request -> request.index(index).id("2").document(document)).result().jsonValue());
        var response = client.bulk(request -> request.index(index)
            .operations(operation -> operation.index(action -> action.id("3").document(document)))
            .operations(operation -> operation.create(action -> action.id("1").document(document)))
            .operations(operation -> operation.update(action -> action.id("3").action(update -> update.doc(Map.of("year", 2020)))))
            .operations(operation -> operation.delete(action -> action.id("2")))
            .operations(operation -> operation.delete(action -> action.id("missing"))));
        IO.println("bulk=" + response.items().stream().map(item -> item.status()).toList());
        client.indices().refresh();
        IO.println("count=" + client.count(request -> request.index(index)).count());
        try {
            client.indices().refresh(request -> request.index(index + "-missing"));
        } catch (ElasticsearchException exception) {
            IO.println("error=" + exception.error().type());
        }
    }
}
