// The benchmark's hub on ASP.NET Core SignalR, with no backplane.
using System.Globalization;
using Microsoft.AspNetCore.SignalR;

WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
builder.Services.AddSignalR(options => options.ClientTimeoutInterval = TimeSpan.FromHours(1));
WebApplication app = builder.Build();
app.MapHub<BenchHub>("/hubs/bench");
app.Urls.Add("http://127.0.0.1:0");
await app.StartAsync();
Console.Error.WriteLine($"listening on {app.Urls.First()}");
await app.WaitForShutdownAsync();

internal sealed class BenchHub : Hub
{
    public Task Broadcast(string text) => Clients.All.SendAsync("message", text);

    public async Task Burst(long first, long count, long step, int size)
    {
        for (long index = 0; index < count; index++)
        {
            string digits = (first + (index * step)).ToString("D12", CultureInfo.InvariantCulture);
            await Clients.All.SendAsync("message", digits.PadLeft(size, 'x'));
        }
    }
}
