import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/**
 * A queue lock that passes. Whenever a call's outcome is in doubt it gives up its whole
 * session, so no node of its own can be left behind, or be taken for one of another session.
 */
public final class Contender {
    private static final String DIR = "/locks";

    private final String connect;
    private final int sessionMillis;
    private final Semaphore changed = new Semaphore(0);
    private volatile Session session;
    private volatile boolean closed;
    private String node;
    private long token;

    /** A session that is trusted until its first disconnection. */
    private final class Session {
        final ZooKeeper zk;
        volatile boolean inDoubt;

        Session() throws IOException {
            zk = new ZooKeeper(connect, sessionMillis, event -> {
                inDoubt |= event.getState() != Watcher.Event.KeeperState.SyncConnected;
                changed.release();
            });
        }
    }

    public Contender(String connect, int sessionMillis, String name) throws IOException {
        this.connect = connect;
        this.sessionMillis = sessionMillis;
        session = new Session();
    }

    public void lock() throws IOException, InterruptedException {
        while (!tryLock(60_000)) {
            continue;
        }
    }

    public boolean tryLock(long millis) throws IOException, InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        do {
            try {
                if (!session.inDoubt && queue(session.zk, deadline)) {
                    return true;
                }
                unlock();
            } catch (KeeperException e) {
                startAfresh();
            }
        } while (System.nanoTime() - deadline < 0);
        return false;
    }

    private boolean queue(ZooKeeper zk, long deadline) throws KeeperException, InterruptedException {
        try {
            zk.create(DIR, null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        } catch (KeeperException.NodeExistsException e) {
            // Another client has made it.
        }
        Stat stat = new Stat();
        node = zk.create(DIR + "/" + UUID.randomUUID() + "_", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL, stat);
        token = stat.getCzxid();
        while (!session.inDoubt) {
            changed.drainPermits();
            List<String> queue = new ArrayList<>(zk.getChildren(DIR, false));
            queue.sort(Comparator.comparing(name -> name.substring(name.indexOf('_'))));
            int place = queue.indexOf(node.substring(DIR.length() + 1));
            if (place <= 0) {
                return place == 0;
            }
            try {
                zk.getData(DIR + "/" + queue.get(place - 1), true, null);
            } catch (KeeperException.NoNodeException e) {
                continue;
            }
            if (!session.inDoubt && !changed.tryAcquire(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
                break;
            }
        }
        return false;
    }

    public void unlock() throws IOException, InterruptedException {
        try {
            if (session.inDoubt) {
                startAfresh();
            } else {
                session.zk.delete(node, -1);
            }
        } catch (KeeperException e) {
            startAfresh();
        }
    }

    public boolean held() { return !session.inDoubt; }

    public long token() { return token; }

    private void startAfresh() throws IOException, InterruptedException {
        session.zk.close();
        synchronized (this) {
            if (closed) {
                throw new InterruptedException("the lock is closed");
            }
            session = new Session();
        }
    }

    public void close() throws InterruptedException {
        synchronized (this) {
            closed = true;
        }
        session.zk.close();
    }
}
