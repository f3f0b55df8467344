import java.io.File;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.apache.curator.test.InstanceSpec;
import org.apache.curator.test.TestingCluster;

/**
 * Plays the workload of zksim test on Curator's own TestingCluster, and prints the runs a second. Its arguments are the seconds
 * for which to start runs, and how many to have at once. Each run has three new servers, three clients of two rounds, one fault,
 * and then a fourth client. It judges nothing, and its faults are the quickest that TestingCluster has.
 */
public final class Baseline {
    private static final int TICK_MILLIS = 250, SESSION_MILLIS = 2000;
    private static final AtomicInteger LAST_PORT = new AtomicInteger(20000);
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();

    private Baseline() {}

    public static void main(String[] args) throws Exception {
        System.setProperty("zookeeper.admin.enableServer", "false");
        long began = System.nanoTime(), end = began + TimeUnit.SECONDS.toNanos(Long.parseLong(args[0]));
        AtomicInteger runs = new AtomicInteger();
        List<Callable<Void>> workers = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            workers.add(() -> {
                while (System.nanoTime() - end < 0) {
                    run(new Random(runs.incrementAndGet()));
                }
                return null;
            });
        }
        for (Future<Void> worker : THREADS.invokeAll(workers)) {
            worker.get();
        }
        double seconds = (System.nanoTime() - began) / 1e9;
        System.out.printf("%d runs in %.1f s: %.2f a second%n", runs.get(), seconds, runs.get() / seconds);
        System.exit(0);
    }

    private static void run(Random random) throws Exception {
        List<InstanceSpec> servers = new ArrayList<>();
        for (int id = 1; id <= 3; id++) {
            File data = Files.createTempDirectory("baseline").toFile();
            int port = LAST_PORT.addAndGet(3);
            Map<String, Object> settings = Map.of("clientPortAddress", "127.0.0.1");
            servers.add(new InstanceSpec(data, port, port + 1, port + 2, true, id, TICK_MILLIS, -1, settings, "127.0.0.1"));
        }
        try (TestingCluster cluster = new TestingCluster(servers)) {
            cluster.start();
            List<CuratorFramework> clients = new ArrayList<>();
            List<Future<Void>> rounds = new ArrayList<>();
            for (int i = 0; i < 3; i++) {
                clients.add(connect(cluster));
            }
            for (CuratorFramework client : clients) {
                rounds.add(THREADS.submit(() -> takeTurns(client, 2)));
            }
            Thread.sleep(random.nextInt(100));
            if (random.nextBoolean()) {
                InstanceSpec victim = servers.get(random.nextInt(3));
                cluster.killServer(victim);
                cluster.restartServer(victim);
            } else {
                clients.get(random.nextInt(3)).getZookeeperClient().getZooKeeper().getTestable().injectSessionExpiration();
            }
            for (Future<Void> round : rounds) {
                round.get();
            }
            clients.add(connect(cluster));
            rounds.clear();
            for (CuratorFramework client : clients) {
                rounds.add(THREADS.submit(() -> takeTurns(client, 1)));
            }
            for (Future<Void> round : rounds) {
                round.get();
            }
            clients.forEach(CuratorFramework::close);
        }
    }

    private static CuratorFramework connect(TestingCluster cluster) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.newClient(
                cluster.getConnectString(), SESSION_MILLIS, SESSION_MILLIS, new ExponentialBackoffRetry(1000, 3));
        client.start();
        client.blockUntilConnected();
        return client;
    }

    private static Void takeTurns(CuratorFramework client, int rounds) throws InterruptedException {
        InterProcessMutex mutex = new InterProcessMutex(client, "/locks");
        for (int i = 0; i < rounds; i++) {
            try {
                if (mutex.acquire(10, TimeUnit.SECONDS)) {
                    Thread.sleep(25);
                    mutex.release();
                }
            } catch (InterruptedException e) {
                throw e;
            } catch (Exception e) {
                // The fault explains it, and the next round goes on.
            }
        }
        return null;
    }
}
