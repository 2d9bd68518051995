package com.example.shop;

import com.example.shop.billing.BillingAccounts;
import com.example.shop.billing.Invoicer;
import com.example.shop.cart.Cart;
import com.example.shop.catalog.Catalog;
import com.example.shop.delivery.ShippingMethod;
import com.example.shop.ui.CartScreen;
import com.example.shop.ui.ProductScreen;
import java.time.LocalDate;
import java.util.List;

/** Walks through one screen of the app and prints it. */
public final class Main {
    private static final String USAGE = "usage: browse SKU... | cart DATE SHIPPING | pay EMAIL";

    private final Catalog catalog = Catalog.bundled();

    private Main() {}

    public static void main(String[] args) {
        Main app = new Main();
        try (Analytics analytics = Analytics.start()) {
            switch (args.length == 0 ? "" : args[0]) {
                case "browse" -> app.browse(analytics, List.of(args).subList(1, args.length));
                case "cart" -> app.showCart(LocalDate.parse(args[1]), ShippingMethod.valueOf(args[2]));
                case "pay" -> app.pay(args[1]);
                default -> System.out.println(USAGE);
            }
        }
    }

    private void browse(Analytics analytics, List<String> skus) {
        for (String sku : skus) {
            analytics.track("view_product " + sku);
            System.out.println(ProductScreen.render(catalog.bySku(sku).orElseThrow()));
        }
    }

    private void showCart(LocalDate today, ShippingMethod shipping) {
        System.out.println(new CartScreen(today).render(savedCart(), shipping));
    }

    private void pay(String email) {
        BillingAccounts accounts = new BillingAccounts();
        accounts.open(email, "4242");
        System.out.println(new Invoicer(accounts).invoice(email, savedCart()).summary());
    }

    private Cart savedCart() {
        Cart cart = new Cart();
        cart.add(catalog.bySku("TEA-01").orElseThrow(), 2);
        cart.add(catalog.bySku("CUP-02").orElseThrow(), 1);
        return cart;
    }
}
