import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.retry.ExponentialBackoffRetry;

public class Candidate {
    private final CuratorFramework client;
    private final LeaderLatch latch;

    public Candidate(String connect, int sessionMillis, String name) {
        client = CuratorFrameworkFactory.newClient(connect, sessionMillis, sessionMillis, new ExponentialBackoffRetry(1000, 3));
        client.start();
        latch = new LeaderLatch(client, "/election", name);
    }

    public void start() throws Exception { latch.start(); }
    public boolean isLeader() { return latch.hasLeadership(); }

    public void close() throws Exception {
        latch.close();
        client.close();
    }
}
