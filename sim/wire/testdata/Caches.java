import java.util.function.BooleanSupplier;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.nodes.GroupMember;
import org.apache.curator.retry.RetryForever;

/** Uses Curator's recipes that rest on persistent watches. Its argument is the connect string, and it exits with 1 if one of them does not work. */
public final class Caches {
    private Caches() {}

    public static void main(String[] args) throws Exception {
        CuratorFramework reader = connect(args[0]), writer = connect(args[0]);
        CuratorCache cache = CuratorCache.build(reader, "/settings");
        cache.start();
        writer.create().creatingParentsIfNeeded().forPath("/settings/a/b", new byte[1]);
        await("the cache has the new node", () -> cache.get("/settings/a/b").isPresent());
        writer.setData().forPath("/settings/a/b", new byte[2]);
        await("the cache has its new data", () -> cache.get("/settings/a/b").get().getData().length == 2);

        GroupMember first = new GroupMember(reader, "/group", "first"), second = new GroupMember(writer, "/group", "second");
        first.start();
        second.start();
        await("each member sees both", () -> first.getCurrentMembers().size() == 2 && second.getCurrentMembers().size() == 2);
        second.close();
        await("the first sees the second leave", () -> first.getCurrentMembers().size() == 1);
        System.exit(0);
    }

    private static CuratorFramework connect(String servers) {
        CuratorFramework client = CuratorFrameworkFactory.newClient(servers, new RetryForever(100));
        client.start();
        return client;
    }

    private static void await(String what, BooleanSupplier holds) throws InterruptedException {
        for (int tries = 0; !holds.getAsBoolean(); tries++) {
            if (tries == 3000) {
                System.out.println("it never happens that " + what);
                System.exit(1);
            }
            Thread.sleep(10);
        }
    }
}
