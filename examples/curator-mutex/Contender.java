import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

public class Contender {
    private final CuratorFramework client;
    private final InterProcessMutex mutex;

    public Contender(String connect, int sessionMillis, String name) {
        client = CuratorFrameworkFactory.newClient(connect, sessionMillis, sessionMillis, new ExponentialBackoffRetry(1000, 3));
        client.start();
        mutex = new InterProcessMutex(client, "/locks");
    }

    public void lock() throws Exception { mutex.acquire(); }
    public void unlock() throws Exception { mutex.release(); }
    public void close() { client.close(); }
}
