// A back end for rowcast.toml. It answers the hub's calls, puts clients into groups, and tells a customer's followers
// of each change to that row. It reads ROWCAST_URL, API_KEY and WEBHOOK_SECRET from the environment.
using System.Buffers.Text;
using System.Globalization;
using System.Security.Cryptography;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;

WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(args);
builder.Logging.SetMinimumLevel(LogLevel.Warning);
WebApplication app = builder.Build();
string Setting(string name) => app.Configuration[name] ?? throw new InvalidOperationException($"{name} is not set.");
byte[] webhookKey = Convert.FromBase64String(Setting("WEBHOOK_SECRET")["whsec_".Length..]);
using HttpClient http = new();

app.MapPost("/hub", async (HttpRequest request) =>
{
    if (await ReadSigned(request) is not { } call)
    {
        return Results.Unauthorized();
    }
    if ((string?)call["event"] != "call")
    {
        return Results.Ok();
    }
    if ((string?)call["method"] != "Follow")
    {
        return Results.BadRequest(new { error = "There is no such method." });
    }
    string group = Uri.EscapeDataString($"customer-{call["arguments"]?[0]}");
    await CallHub(HttpMethod.Put, $"groups/{group}/connections/{call["connectionId"]}");
    return Results.Json($"{call["userId"]} follows");
});

app.MapPost("/changes", async (HttpRequest request) =>
{
    if (await ReadSigned(request) is not { } change)
    {
        return Results.Unauthorized();
    }
    if (change["key"]?["id"] is { } id)
    {
        await CallHub(HttpMethod.Post, $"groups/customer-{id}/:send", new { target = "message", arguments = new[] { change["new"] } });
    }
    return Results.Ok();
});

await app.StartAsync();
Console.Error.WriteLine($"listening on {app.Urls.First()}");
await app.WaitForShutdownAsync();

// The body, if it is signed as Standard Webhooks has it and is at most five minutes old.
async Task<JsonNode?> ReadSigned(HttpRequest request)
{
    using StreamReader reader = new(request.Body);
    string body = await reader.ReadToEndAsync();
    string? time = request.Headers["webhook-timestamp"];
    byte[] signed = Encoding.UTF8.GetBytes($"{request.Headers["webhook-id"]}.{time}.{body}");
    byte[] expected = Encoding.UTF8.GetBytes("v1," + Convert.ToBase64String(HMACSHA256.HashData(webhookKey, signed)));
    bool isSigned = request.Headers["webhook-signature"].ToString().Split(' ')
        .Any(signature => CryptographicOperations.FixedTimeEquals(Encoding.UTF8.GetBytes(signature), expected));
    bool isRecent = long.TryParse(time, CultureInfo.InvariantCulture, out long seconds)
        && Math.Abs(DateTimeOffset.UtcNow.ToUnixTimeSeconds() - seconds) <= 300;
    return isSigned && isRecent ? JsonNode.Parse(body) : null;
}

// Each request has a token of its own, whose audience is its URL.
async Task CallHub(HttpMethod method, string route, object? body = null)
{
    string url = $"{Setting("ROWCAST_URL")}/api/hubs/shop/{route}";
    static string Part(object value) => Base64Url.EncodeToString(JsonSerializer.SerializeToUtf8Bytes(value));
    string token = Part(new { alg = "HS256" }) + "." + Part(new { aud = url, exp = DateTimeOffset.UtcNow.ToUnixTimeSeconds() + 60 });
    byte[] signature = HMACSHA256.HashData(Encoding.UTF8.GetBytes(Setting("API_KEY")), Encoding.UTF8.GetBytes(token));
    using HttpRequestMessage request = new(method, url) { Content = body is null ? null : JsonContent.Create(body) };
    request.Headers.Authorization = new("Bearer", $"{token}.{Base64Url.EncodeToString(signature)}");
    using HttpResponseMessage response = await http.SendAsync(request);
    response.EnsureSuccessStatusCode();
}
