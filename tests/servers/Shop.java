// SPDX-License-Identifier: GPL-2.0
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** A shop on Tomcat. Under each pool, /KIND/slow keeps a share for long, and /KIND/quick does not. */
@SuppressWarnings("serial")
public class Shop extends HttpServlet {
	static final HikariDataSource source = new HikariDataSource();
	static final Semaphore permits = new Semaphore(3, true);
	static final ExecutorService executor = Executors.newFixedThreadPool(3);
	static final List<Connection> leaked = new CopyOnWriteArrayList<>();

	static class Tariffs {
		static final String ALL = fetchTariffs();
	}

	static class Shape {
		static final Object FIRST = after(1000, () -> new Circle());
	}

	static class Circle {
		static final Object FIRST = after(1000, () -> new Shape());
	}

	static Object after(int ms, java.util.function.Supplier<Object> make) {
		call(ms);
		return make.get();
	}

	static String call(int ms) {
		try (InputStream in = URI.create("http://127.0.0.1:" + System.getenv("BACKEND") + "/" + ms).toURL().openStream()) {
			return new String(in.readAllBytes());
		} catch (IOException e) {
			throw new IllegalStateException(e);
		}
	}

	static String fetchTariffs() {
		return call(60000);
	}

	static String renderInvoice() {
		return call(300);
	}

	static String work(boolean isSlow) {
		return isSlow ? renderInvoice() : "9.90";
	}

	static String monthlyReport() throws SQLException {
		try (Connection connection = source.getConnection()) {
			return "" + connection.createStatement().execute("SELECT pg_sleep(0.3)");
		}
	}

	static String showOrder() throws SQLException {
		try (Connection connection = source.getConnection()) {
			return "" + connection.createStatement().execute("SELECT 1");
		}
	}

	static String withPermit(boolean isSlow) throws InterruptedException {
		permits.acquire();
		try {
			return isSlow ? renderInvoice() : "9.90";
		} finally {
			permits.release();
		}
	}

	static Object handle(String path) throws Exception {
		boolean isSlow = path.endsWith("/slow");

		switch (path.split("/")[1]) {
		case "database":
			return path.endsWith("/leak") ? leaked.add(source.getConnection()) : isSlow ? monthlyReport() : showOrder();
		case "semaphore":
			return withPermit(isSlow);
		case "executor":
			return executor.submit(() -> work(isSlow)).get();
		case "class":
			return Tariffs.ALL;
		case "cycle":
			return isSlow ? Shape.FIRST : Circle.FIRST;
		default:
			return "up";
		}
	}

	@Override
	protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
		try {
			response.getWriter().print(handle(request.getRequestURI()));
		} catch (Exception e) {
			throw new IOException(e);
		}
	}

	public static void main(String[] args) throws Exception {
		Tomcat tomcat = new Tomcat();

		source.setJdbcUrl("jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres?user=postgres");
		source.setMaximumPoolSize(4);
		tomcat.setPort(Integer.parseInt(System.getenv("PORT")));
		tomcat.getConnector().setProperty("address", "127.0.0.1");
		Context context = tomcat.addContext("", null);
		Tomcat.addServlet(context, "shop", new Shop());
		context.addServletMappingDecoded("/*", "shop");
		tomcat.start();
		tomcat.getServer().await();
	}
}
